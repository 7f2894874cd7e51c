columns: [Tokens a second, wicexp on the CPU, Plain PyTorch, Ratio, wicexp on an H200]
groups:
  - command: |
      wicexp bench train data=wikipedia_books
      wicexp bench encode data=wikipedia_books
    commit: 9340fdc for the CPU, and 7827f8e for the GPU
    hardware: 2 cores of an AMD Zen 3, in fp32, and 1 NVIDIA H200
    rows:
      - [Training `bilm_joint`, "1,014", "546", 1.9, "77,420"]
      - [Training `bilm_joint_small`, "14,992", "10,320", 1.5, "168,133"]
      - [Encoding with `bilm_joint`, "4,095", "1,299", 3.2, "220,897"]
      - [Encoding with `bilm_joint_small`, "36,964", "28,941", 1.3, ""]
  - command: |
      wicexp bench encode model_dir=elmo:small --pairs 1500
      wicexp bench encode model_dir=elmo:original --pairs 300
    commit: 9340fdc
    hardware: 2 cores of an AMD Zen 3, in fp32
    rows:
      - [Encoding with `elmo:small`, "5,838", "1,272", 4.6, ""]
      - [Encoding with `elmo:original`, "569", "227", 2.5, ""]
