# The Wikipedia excerpt that gensim installs: about 100 articles.
name: sample
