// One LSTM layer in both directions, with or without a projection.
//
// Inputs and outputs are (2, steps, batch, width). Rows are sorted by falling length, so step t has work for its first
// sizes[t] rows only; these are its "tokens". A gate panel holds the four gates of LANES cells, so that the cell's
// pointwise work follows each panel's product while that is still in the cache.
//
// With `ids`, the inputs are instead the (words, width) vectors of a batch's distinct words, and their gradients are
// (2, words, width). Each product with the input weights is then taken once for a word, and not for each of its tokens.
#pragma once
#include <vector>

#include "products.h"

struct LstmShape {
  long steps, batch, width, cells, threads, training, words;
  const long *sizes, *ids;  // `ids` is (2, steps, batch), or null with no `words`.
  float cell_clip, projection_clip;  // Zero for none. The backward pass knows nothing of them.
};

struct LstmWeights {  // In nn.LSTM's layout. Also used for their gradients.
  float *input, *recurrent, *bias, *projection;
};

struct Lstm : LstmShape {
  struct Direction {
    Real* joined;        // (tokens, 2 * width): a token's input, then the output of the step before.
    Real *gates, *kept;  // For the backward pass, by gate panel and token: the gates and the cell states.
    float* state;        // By gate panel and row: the cell state, or its gradient.
    Panels weights, projection;
    Real* step_values;  // This step's cell outputs, or its gates' gradients.
    Real* word_inputs;
    float* word_sums;  // By gate panel and word: what its input adds to the gates, or the gradient of that.
    // For the backward pass alone.
    float *d_joined, *d_output;
    Real *d_rounded, *cell_outputs, *d_word_gates;
    Panels all_joined, all_words, all_d_outputs, all_cell_outputs;
  } directions[2];

  std::vector<long> starts;  // Each step's first token. A step is padded to a multiple of PACK.
  long tokens, gate_panels, joined_stride, step_stride, buffer_size;
  long skipped;  // The first columns of `joined`, if the words stand in for them.
  bool projects;
  float* buffers;

  // `saved` lives from the forward to the backward pass, and `scratch` for one pass.
  Lstm(const LstmShape& shape, Arena& saved, Arena& scratch, bool backward) : LstmShape(shape), starts(steps + 1) {
    for (long t = 0; t < steps; t++) starts[t + 1] = starts[t] + round_up(sizes[t], PACK);
    tokens = starts[steps], gate_panels = cells / LANES, projects = cells > width, skipped = ids ? width : 0;
    joined_stride = 2 * width + SKEW, step_stride = (backward ? 4 : 1) * cells + SKEW;
    buffer_size = PANEL * std::max(batch, 2 * width);
    buffers = scratch.take<float>(threads * buffer_size);
    for (Direction& side : directions) {
      side.joined = saved.take<Real>(tokens * joined_stride);
      side.gates = saved.take<Real>(training ? tokens * 4 * cells : 0);
      side.kept = saved.take<Real>(training ? tokens * cells : 0);
      side.word_inputs = saved.take<Real>(words * width);
      side.word_sums = scratch.take<float>(words * 4 * cells);
      side.state = scratch.take<float>(batch * cells);
      side.step_values = scratch.take<Real>(batch * step_stride);
      side.weights = backward ? Panels(scratch, 4 * cells, 2 * width) : Panels(scratch, 2 * width, 4 * cells);
      if (projects) side.projection = backward ? Panels(scratch, width, cells) : Panels(scratch, cells, width);
      if (!backward) continue;
      side.d_joined = scratch.take<float>(batch * joined_stride);
      side.d_output = scratch.take<float>(batch * width);
      side.all_joined = Panels(scratch, tokens, 2 * width);
      side.all_words = Panels(scratch, words, width);
      side.d_word_gates = scratch.take<Real>(words * step_stride);
      if (!projects) continue;
      side.d_rounded = scratch.take<Real>(batch * joined_stride);
      side.cell_outputs = scratch.take<Real>(batch * step_stride);
      side.all_d_outputs = Panels(scratch, tokens, width);
      side.all_cell_outputs = Panels(scratch, tokens, cells);
    }
  }

  long size(long t) const { return t < steps ? sizes[t] : 0; }
  long place(long d, long t) const { return (d * steps + t) * batch * width; }
  long weight_row(long column) const { return column / LANES % 4 * cells + column / PANEL * LANES + column % LANES; }
  float* sums_of(long d, long p, long word) const { return directions[d].word_sums + (p * words + word) * PANEL; }
  const long* ids_at(long d, long t) const { return ids + (d * steps + t) * batch; }
  float* buffer() const { return buffers + omp_get_thread_num() * buffer_size; }

  // Share range(count) of both directions out between the threads, and wait until all of it is done.
  template <class Work>
  void phase(long count, Work work) {
    const Share share(2 * count);
    for (long d = 0; d < 2; d++) {
      const long first = std::max(share.first - d * count, 0L), last = std::min(share.last - d * count, count);
      if (first < last) work(d, directions[d], first, last);
    }
    if (omp_get_num_threads() > 2) {  // Two threads have a direction each, and need nothing from each other.
#pragma omp barrier
    }
  }

  void forward(const LstmWeights* weights, const float* inputs, float* outputs) {
    phase(gate_panels, [&](long d, Direction& side, long first, long last) {
      for (long p = first; p < last; p++)
        for (long half = 0; half < 2; half++) {
          const float* matrix = half ? weights[d].recurrent : weights[d].input;
          pack_columns(side.weights.at(p, half * width / PACK), width,
                       [&](long j) { return matrix + weight_row(p * PANEL + j) * width; });
        }
    });
    phase(projects ? width / PANEL : 0, [&](long d, Direction& side, long first, long last) {
      for (long p = first; p < last; p++)
        pack_columns(side.projection.at(p), cells,
                     [&](long j) { return weights[d].projection + (p * PANEL + j) * cells; });
    });
    phase(steps, [&](long d, Direction& side, long first, long last) {
      for (long t = first; t < last; t++) {
        Real* joined = side.joined + starts[t] * joined_stride;
        const long written = t ? sizes[t] : 0;
        memset(joined + written * joined_stride, 0,
               (starts[t + 1] - starts[t] - written) * joined_stride * sizeof(Real));
        for (long r = 0; !ids && r < sizes[t]; r++)
          convert(joined + r * joined_stride, inputs + place(d, t) + r * width, width);
        clear_padding(outputs + place(d, t), t);
      }
    });
    if (ids) read_words(inputs);
    for (long t = 0; t < steps; t++) {
      phase(gate_panels, [&](long d, Direction& side, long first, long last) {
        for (long p = first; p < last; p++) {
          for (long r = 0; ids && r < sizes[t]; r++)
            convert(buffer() + r * PANEL, sums_of(d, p, ids_at(d, t)[r]), PANEL);
          product(by_rows(side.joined + starts[t] * joined_stride + skipped, joined_stride), sizes[t],
                  side.weights.at(p, skipped / PACK), side.weights.steps - skipped / PACK, buffer(), PANEL, ids,
                  side.weights.at(p + 1, skipped / PACK));
          update_cells(side, t, p, weights[d].bias, outputs + place(d, t));
        }
        if (!projects) pass_on(side, t, outputs + place(d, t), first * LANES, last * LANES);
      });
      if (projects)
        phase(width / PANEL, [&](long d, Direction& side, long first, long last) {
          multiply(by_rows(side.step_values, step_stride), sizes[t], side.projection, first, last,
                   outputs + place(d, t), width);
          for (long r = 0; projection_clip && r < sizes[t]; r++)
            for (long j = first * PANEL; j < last * PANEL; j += LANES) {
              float* output = outputs + place(d, t) + r * width + j;
              store(output, clipped(load(output), projection_clip));
            }
          pass_on(side, t, outputs + place(d, t), first * PANEL, last * PANEL);
        });
    }
  }

  // Overwrites the saved gates with their gradients, so it can run only once for each forward pass.
  void backward(const LstmWeights* weights, const float* d_outputs, float* d_inputs, const LstmWeights* d_weights) {
    const long width_panels = width / PANEL;
    phase(gate_panels, [&](long d, Direction& side, long first, long last) {
      for (long block = first; block < last; block++) {
        for (long p = 0; p < 2 * width_panels; p++) {
          const float* matrix = (p < width_panels ? weights[d].input : weights[d].recurrent) + p % width_panels * PANEL;
          pack_rows(side.weights.at(p, block * PANEL / PACK), PANEL,
                    [&](long i) { return matrix + weight_row(block * PANEL + i) * width; });
        }
        for (long gate = 0; gate < 4; gate++) store(d_weights[d].bias + gate * cells + block * LANES, Vec{});
        memset(side.state + block * batch * LANES, 0, batch * LANES * sizeof(float));
        memset(sums_of(d, block, 0), 0, words * PANEL * sizeof(float));
      }
    });
    phase(projects ? cells / PANEL : 0, [&](long d, Direction& side, long first, long last) {
      for (long p = first; p < last; p++)
        pack_rows(side.projection.at(p), width, [&](long i) { return weights[d].projection + i * cells + p * PANEL; });
    });
    for (long t = steps - 1; t >= 0; t--) {
      phase(width_panels, [&](long d, Direction& side, long first, long last) {
        gather_d_output(side, t, d_outputs + place(d, t), first, last);
      });
      phase(cells / PANEL, [&](long d, Direction& side, long first, long last) {
        for (long p = first; p < last; p++) back_through_cells(d, t, p, d_weights[d].bias);
      });
      phase(2 * width_panels - skipped / PANEL, [&](long d, Direction& side, long first, long last) {
        first += skipped / PANEL, last += skipped / PANEL;
        if (t == 0) last = std::min(last, width_panels);
        multiply(by_rows(side.step_values, step_stride), sizes[t], side.weights, first, last, side.d_joined,
                 joined_stride);
        for (long r = 0; !ids && r < sizes[t]; r++)
          convert(d_inputs + place(d, t) + r * width + first * PANEL, side.d_joined + r * joined_stride + first * PANEL,
                  (std::min(last, width_panels) - first) * PANEL);
        if (first == 0) clear_padding(d_inputs + place(d, t), t);
      });
    }
    if (ids) back_through_words(d_inputs);
    weight_gradients(d_weights);
  }

 private:
  void read_words(const float* inputs) {
    phase(words, [&](long, Direction& side, long first, long last) {
      convert(side.word_inputs + first * width, inputs + first * width, (last - first) * width);
    });
    phase(gate_panels, [&](long d, Direction& side, long first, long last) {
      for (long p = first; p < last; p++)
        product(by_rows(side.word_inputs, width), words, side.weights.at(p), width / PACK, sums_of(d, p, 0), PANEL,
                false, side.weights.at(p + 1));
    });
  }

  // It also lays out both sides of the input weights' gradient, the words' sums in their own place.
  void back_through_words(float* d_inputs) {
    phase(gate_panels, [&](long d, Direction& side, long first, long last) {
      for (long p = first; p < last; p++) {
        for (long word = 0; word < words; word++)
          convert(side.d_word_gates + word * step_stride + p * PANEL, sums_of(d, p, word), PANEL);
        pack_rows(sums_of(d, p, 0), words, [&](long word) { return sums_of(d, p, word); });
      }
    });
    phase(width / PANEL, [&](long d, Direction& side, long first, long last) {
      multiply(by_rows(side.d_word_gates, step_stride), words, side.weights, first, last, d_inputs + d * words * width,
               width);
      for (long p = first; p < last; p++)
        pack_rows(side.all_words.at(p), words, [&](long word) { return side.word_inputs + word * width + p * PANEL; });
    });
  }

  void clear_padding(float* step, long t) const {
    memset(step + sizes[t] * width, 0, (batch - sizes[t]) * width * sizeof(float));
  }

  void pass_on(Direction& side, long t, const float* output, long first, long last) {
    for (long r = 0; r < size(t + 1); r++)
      convert(side.joined + (starts[t + 1] + r) * joined_stride + width + first, output + r * width + first,
              last - first);
  }

  void update_cells(Direction& side, long t, long p, const float* bias, float* output) {
    const long token = p * tokens + starts[t], rows = sizes[t], cell = p * LANES;
    float *sums = buffer(), *state = side.state + p * batch * LANES;
    // Two short loops and not one long one, so that the processor can overlap the work of several rows.
    for (long gate = 0; gate < 4; gate++) {
      const Vec offset = load(bias + gate * cells + cell);
      for (float* sum = sums + gate * LANES; sum < sums + rows * PANEL; sum += PANEL)
        store(sum, gate == 2 ? tangent(load(sum) + offset) : sigmoid(load(sum) + offset));
    }
    for (long r = 0; r < rows; r++, sums += PANEL, state += LANES) {
      const Vec in = load(sums), forget = load(sums + LANES), candidate = load(sums + 2 * LANES);
      const Vec sum = in * candidate + forget * (t ? load(state) : Vec{});
      const Vec now = cell_clip ? clipped(sum, cell_clip) : sum, out = load(sums + 3 * LANES) * tangent(now);
      store(state, now);
      fetch(state + batch * LANES);
      if (projects)
        store(side.step_values + r * step_stride + cell, out);
      else
        store(output + r * width + cell, out);
      if (training) {
        convert(side.gates + (token + r) * PANEL, sums, PANEL);
        store(side.kept + (token + r) * LANES, now);
        for (long i = 0; i < PANEL; i += LINE * PACK) fetch(side.gates + (token + tokens + r) * PANEL + i);
        fetch(side.kept + (token + tokens + r) * LANES);
      }
    }
  }

  void gather_d_output(Direction& side, long t, const float* d_output, long first, long last) {
    for (long r = 0; r < sizes[t]; r++)
      for (long j = first * PANEL; j < last * PANEL; j += LANES) {
        const Vec later = r < size(t + 1) ? load(side.d_joined + r * joined_stride + width + j) : Vec{};
        const Vec sum = load(d_output + r * width + j) + later;
        if (projects)
          store(side.d_rounded + r * joined_stride + j, sum);
        else
          store(side.d_output + r * width + j, sum);
      }
    for (long p = first; projects && p < last; p++)
      pack_rows(side.all_d_outputs.at(p, starts[t] / PACK), sizes[t],
                [&](long r) { return side.d_rounded + r * joined_stride + p * PANEL; });
  }

  // For the PANEL cells of `block`, which are four gate panels.
  void back_through_cells(long d, long t, long block, float* d_bias) {
    Direction& side = directions[d];
    const long rows = sizes[t], d_stride = projects ? PANEL : width;
    const float* d_cells = projects ? buffer() : side.d_output + block * PANEL;
    if (projects)
      product(by_rows(side.d_rounded, joined_stride), rows, side.projection.at(block), side.projection.steps, buffer(),
              PANEL, false, side.projection.at(block + 1));
    for (long p = 4 * block; p < 4 * block + 4; p++, d_cells += LANES) {
      Real* gates = side.gates + (p * tokens + starts[t]) * PANEL;
      const Real* kept = side.kept + (p * tokens + starts[t]) * LANES;
      const Real* earlier = side.kept + (p * tokens + starts[t ? t - 1 : 0]) * LANES;
      float* d_state = side.state + p * batch * LANES;
      Vec d_sums[4] = {};
      for (long r = 0; r < rows; r++) {
        const Real* own_gates = gates + r * PANEL;
        for (long i = 0; i < PANEL; i += LINE * PACK) {  // All that this row will need in the next panel.
          fetch(own_gates + tokens * PANEL + i);
          fetch(side.step_values + r * step_stride + (p + 1) * PANEL + i);
        }
        fetch(earlier + (tokens + r) * LANES);
        fetch(kept + (tokens + r) * LANES);
        fetch(d_state + (batch + r) * LANES);
        const Vec in = load(own_gates), forget = load(own_gates + LANES), candidate = load(own_gates + 2 * LANES);
        const Vec out = load(own_gates + 3 * LANES), squashed = tangent(load(kept + r * LANES));
        const Vec d_cell = load(d_cells + r * d_stride), before = t ? load(earlier + r * LANES) : Vec{};
        const Vec d_now = load(d_state + r * LANES) + d_cell * out * (1.0f - squashed * squashed);
        const Vec d_gates[4] = {d_now * candidate * in * (1.0f - in), d_now * before * forget * (1.0f - forget),
                                d_now * in * (1.0f - candidate * candidate), d_cell * squashed * out * (1.0f - out)};
        store(d_state + r * LANES, d_now * forget);
        for (long gate = 0; gate < 4; gate++) {
          store(side.step_values + r * step_stride + p * PANEL + gate * LANES, d_gates[gate]);
          d_sums[gate] += d_gates[gate];
        }
        for (long gate = 0; ids && gate < 4; gate++) {
          float* sum = sums_of(d, p, ids_at(d, t)[r]) + gate * LANES;
          store(sum, load(sum) + d_gates[gate]);
          fetch(sum + words * PANEL);
        }
        if (projects) store(side.cell_outputs + r * step_stride + p * LANES, out * squashed);
      }
      for (long gate = 0; gate < 4; gate++) {
        float* sum = d_bias + gate * cells + p * LANES;
        store(sum, load(sum) + d_sums[gate]);
      }
      pack_rows((Unit*)gates, rows, [&](long r) { return side.step_values + r * step_stride + p * PANEL; });
    }
    if (projects)
      pack_rows(side.all_cell_outputs.at(block, starts[t] / PACK), rows,
                [&](long r) { return side.cell_outputs + r * step_stride + block * PANEL; });
  }

  // Each is one product over all tokens.
  void weight_gradients(const LstmWeights* d_weights) {
    phase(steps, [&](long, Direction& side, long first, long last) {
      for (long t = first; t < last; t++)
        for (long p = skipped / PANEL; p < 2 * width / PANEL; p++)
          pack_rows(side.all_joined.at(p, starts[t] / PACK), sizes[t],
                    [&](long r) { return side.joined + (starts[t] + r) * joined_stride + p * PANEL; });
    });
    phase(gate_panels, [&](long d, Direction& side, long first, long last) {
      for (long p = first; p < last; p++) {
        const Left d_gates = transposed((const Unit*)(side.gates + p * tokens * PANEL));
        multiply(d_gates, PANEL, side.all_joined, skipped / PANEL, 2 * width / PANEL, buffer(), 2 * width);
        multiply(transposed(sums_of(d, p, 0)), PANEL, side.all_words, 0, skipped / PANEL, buffer(), 2 * width);
        for (long j = 0; j < PANEL; j++) {
          const long row = weight_row(p * PANEL + j) * width;
          convert(d_weights[d].input + row, buffer() + j * 2 * width, width);
          convert(d_weights[d].recurrent + row, buffer() + j * 2 * width + width, width);
        }
      }
    });
    phase(projects ? cells / PANEL : 0, [&](long d, Direction& side, long first, long last) {
      constexpr long together = 4;
      for (long p = first; p < last; p += together)
        for (long q = 0; q < width / PANEL; q++)
          multiply(transposed(side.all_d_outputs.at(q)), PANEL, side.all_cell_outputs, p, std::min(p + together, last),
                   d_weights[d].projection + q * PANEL * cells, cells);
    });
  }
};
