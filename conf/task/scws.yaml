# Stanford's Contextual Word Similarities (Huang et al. 2012).
_target_: wicexp.GradedTask
name: scws
title: SCWS
layout: scws
file: ratings.txt
downloads:
  - url: https://raw.githubusercontent.com/benathi/word2gm/56bda7d964b2eede9b0280e7b9a3b9cdbb06fa38/evaluation_data/ehuang_sim_wcontext/SCWS/ratings.txt
    sha256: b371cee6142e6be9fad9129a2b6cc7e3b945b7bc931b355051043fb438c16000
url: null
path: null
