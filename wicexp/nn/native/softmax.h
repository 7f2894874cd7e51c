// The sampled softmax's loss and all its gradients in one pass. Logits exist for one block of words at a time.
#pragma once
#include <cmath>

#include "products.h"

struct SoftmaxProblem {
  long words, width, classes, negatives, threads;  // The first `negatives` classes are the sample.
  const float *states, *weights, *offsets;
  const long* targets;
  float *losses, *d_states, *d_weights, *d_offsets;
};

struct SampledSoftmax : SoftmaxProblem {
  static constexpr long BLOCK = 48;
  static constexpr float NEVER = -1e30f;
  long padded, blocks, state_stride, logit_stride;
  Panels columns, rows, all_states, all_chances;
  float *d_targets, *block_sums, *padded_offsets, *all_logits;
  Real *all_rounded, *all_block_chances;

  SampledSoftmax(const SoftmaxProblem& problem, Arena& scratch)
      : SoftmaxProblem(problem),
        padded(round_up(negatives, PANEL)),
        blocks(round_up(words, BLOCK) / BLOCK),
        state_stride(width + SKEW),
        logit_stride(padded + SKEW),
        columns(scratch, width, padded),
        rows(scratch, negatives, width),
        all_states(scratch, words, width),
        all_chances(scratch, words, padded) {
    d_targets = scratch.take<float>(words);
    block_sums = scratch.take<float>(blocks * padded);
    padded_offsets = scratch.take<float>(padded);
    all_logits = scratch.take<float>(threads * logits_size());
    all_rounded = scratch.take<Real>(threads * BLOCK * state_stride);
    all_block_chances = scratch.take<Real>(threads * BLOCK * logit_stride);
  }

  long logits_size() const { return BLOCK * logit_stride; }

  void run() {
#pragma omp for
    for (long p = 0; p < padded / PANEL; p++) {
      const long first = p * PANEL, count = std::min(PANEL, negatives - first);
      pack_columns(columns.at(p), width, [&](long j) { return weights + (first + std::min(j, count - 1)) * width; });
      for (long q = 0; q < width / PANEL; q++)
        pack_rows(rows.at(q, first / PACK), count, [&](long i) { return weights + (first + i) * width + q * PANEL; });
      for (long j = 0; j < PANEL; j++) padded_offsets[first + j] = j < count ? offsets[first + j] : NEVER;
    }
#pragma omp for schedule(dynamic)
    for (long block = 0; block < blocks; block++) score(block);
#pragma omp for schedule(dynamic)
    for (long p = 0; p < padded / PANEL; p++) {
      const long first = p * PANEL, count = std::min(PANEL, negatives - first);
      multiply(transposed(all_chances.at(p)), count, all_states, 0, width / PANEL, d_weights + first * width, width);
      for (long j = first; j < first + count; j++) {
        d_offsets[j] = 0;
        for (long block = 0; block < blocks; block++) d_offsets[j] += block_sums[block * padded + j];
      }
    }
#pragma omp for
    for (long j = negatives; j < classes; j++) {
      memset(d_weights + j * width, 0, width * sizeof(float));
      d_offsets[j] = 0;
    }
    for (long word = 0; word < words; word++) {
      const long target = targets[word];
      if (target % omp_get_num_threads() != omp_get_thread_num()) continue;
      add_scaled(d_weights + target * width, states + word * width, d_targets[word]);
      d_offsets[target] += d_targets[word];
    }
  }

 private:
  void add_scaled(float* to, const float* from, float scale) const {
    for (long j = 0; j < width; j += LANES) store(to + j, load(to + j) + scale * load(from + j));
  }

  void score(long block) {
    const long first = block * BLOCK, count = std::min(BLOCK, words - first), thread = omp_get_thread_num();
    float *logits = all_logits + thread * logits_size(), *sums = block_sums + block * padded;
    Real *rounded = all_rounded + thread * BLOCK * state_stride,
         *chances = all_block_chances + thread * BLOCK * logit_stride;
    for (long r = 0; r < count; r++) convert(rounded + r * state_stride, states + (first + r) * width, width);
    multiply(by_rows(rounded, state_stride), count, columns, 0, padded / PANEL, logits, logit_stride);
    memset(sums, 0, padded * sizeof(float));
    for (long r = 0; r < count; r++) normalise(first + r, logits + r * logit_stride, chances + r * logit_stride, sums);
    multiply(by_rows(chances, logit_stride), count, rows, 0, width / PANEL, d_states + first * width, width);
    for (long word = first; word < first + count; word++)
      add_scaled(d_states + word * width, weights + targets[word] * width, d_targets[word]);
    for (long p = 0; p < padded / PANEL; p++)
      pack_rows(all_chances.at(p, first / PACK), count, [&](long r) { return chances + r * logit_stride + p * PANEL; });
    for (long p = 0; p < width / PANEL; p++)
      pack_rows(all_states.at(p, first / PACK), count, [&](long r) { return rounded + r * state_stride + p * PANEL; });
  }

  void normalise(long word, float* logits, Real* chances, float* sums) {
    const long target = targets[word];
    Vec dot = {}, sum = {};
    for (long j = 0; j < width; j += LANES) dot += load(states + word * width + j) * load(weights + target * width + j);
    const float right = total(dot) + offsets[target];
    if (target < negatives) logits[target] = NEVER;
    Vec highest = splat(right);
    for (long j = 0; j < padded; j += LANES) {
      const Vec logit = load(logits + j) + load(padded_offsets + j);
      store(logits + j, logit);
      highest = logit > highest ? logit : highest;
    }
    float top = right;
    for (long lane = 0; lane < LANES; lane++) top = std::max(top, (float)highest[lane]);
    for (long j = 0; j < padded; j += LANES) {
      const Vec value = exponential(load(logits + j) - top);
      store(logits + j, value);
      sum += value;
    }
    const float wrong = total(sum), whole = wrong + std::exp(right - top);
    losses[word] = std::log(whole) + top - right;
    d_targets[word] = -wrong / whole;
    for (long j = 0; j < padded; j += LANES) {
      const Vec chance = load(logits + j) * (1 / whole);
      store(chances + j, chance);
      store(sums + j, load(sums + j) + chance);
    }
  }
};
