# Word sense induction on SemEval-2010 task 14 (Manandhar et al. 2010), or on your own table in task.path.
_target_: wicexp.InductionTask
name: wsi
title: Sense induction
language: en
published:
  - system: BERT-large substitutes
    figure: 0.536
    supervision: no sense labels
    source: the README of asafamr/bertwsi
  - system: PolyLM-large
    figure: 0.543
    supervision: no sense labels
    source: the README of AlanAnsell/PolyLM
path: null
