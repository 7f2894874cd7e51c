"""Compiled CPU kernels for the LSTM and the sampled softmax. They use the weights of ordinary PyTorch modules.

There is a build for AVX2, for AVX-512, and for AVX-512 with bf16, but none for AMX. `CXX` names the compiler, and
`ATEN_CPU_CAPABILITY` and `ONEDNN_MAX_CPU_ISA` are obeyed.

- Both directions run at once, and no work is done on padding or on a direction's last word.
- A step's input and recurrent products are one product, with the cell's work fused after it. Taking the input products
  ahead of the loop would only add a trip to memory.
- Weight gradients are one product over all tokens, and the softmax finds its loss and its gradients together.
- No sum is split between threads, so the kernels give the same bits on any number of them.
"""
