# Published scores for each state and similarity of a model that wicexp can train, by the task.
# A report shows them only beside a model that was trained with these `settings`.
wic:
  source: Ansell et al. 2019  # Their Table 1.
  details: trained on all of Wikipedia
  settings:
    model.objective: joint
    model.filters: []  # The model embeds whole words, and has no character CNN.
    data.name: wikipedia
  rows:
    - {state: predictor, similarity: weighted, scores: {dev: 0.674, test: 0.612}}
    - {state: predictor, similarity: dot, scores: {dev: 0.602, test: 0.591}}
    - {state: predictor, similarity: cosine, scores: {dev: 0.605, test: 0.591}}
    - {state: hidden, similarity: cosine, scores: {dev: 0.552, test: 0.549}}
    - {state: hidden, similarity: weighted, scores: {dev: 0.541, test: 0.531}}
