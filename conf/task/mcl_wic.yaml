# MCL-WiC (Martelli et al. 2021). The similarity is fitted on English, and scored in task.language.
name: mcl_wic
url: null
language: en
