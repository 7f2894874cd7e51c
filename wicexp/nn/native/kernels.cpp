// The entry points. Python owns all memory: it asks how much a call needs, and passes that in.
#include "lstm.h"
#include "softmax.h"

extern "C" {

void lstm_memory(const LstmShape* shape, long backward, long* saved_bytes, long* scratch_bytes) {
  Arena saved{}, scratch{};
  Lstm(*shape, saved, scratch, backward);
  *saved_bytes = saved.used, *scratch_bytes = scratch.used;
}

void lstm_forward(const LstmShape* shape, char* saved_memory, char* scratch_memory, const LstmWeights* weights,
                  const float* inputs, float* outputs) {
  Arena saved{saved_memory}, scratch{scratch_memory};
  Lstm lstm(*shape, saved, scratch, false);
#pragma omp parallel num_threads(shape->threads)
  lstm.forward(weights, inputs, outputs);
}

void lstm_backward(const LstmShape* shape, char* saved_memory, char* scratch_memory, const LstmWeights* weights,
                   const float* d_outputs, float* d_inputs, const LstmWeights* d_weights) {
  Arena saved{saved_memory}, scratch{scratch_memory};
  Lstm lstm(*shape, saved, scratch, true);
#pragma omp parallel num_threads(shape->threads)
  lstm.backward(weights, d_outputs, d_inputs, d_weights);
}

void softmax_memory(const SoftmaxProblem* problem, long* scratch_bytes) {
  Arena scratch{};
  SampledSoftmax(*problem, scratch);
  *scratch_bytes = scratch.used;
}

void softmax_run(const SoftmaxProblem* problem, char* scratch_memory) {
  Arena scratch{scratch_memory};
  SampledSoftmax softmax(*problem, scratch);
#pragma omp parallel num_threads(problem->threads)
  softmax.run();
}
}
