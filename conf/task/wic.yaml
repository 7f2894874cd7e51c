# Word in Context (Pilehvar and Camacho-Collados 2019).
name: wic
