// Matrix products, the layout that they want, and the sharing out of memory and threads.
#pragma once
#include <omp.h>

#include <algorithm>
#include <cstring>

#include "vectors.h"

constexpr long PANEL = 4 * LANES;
constexpr long TILE_ROWS = LANES == 16 ? 6 : 3;  // As many as leave the registers room for the operands.
constexpr long LINE = 16;                        // Units in a cache line.
constexpr long SKEW = LINE * PACK;               // Added to a row's length, so that rows fall in different cache sets.

// Ask for a line in the L2 cache. Any address will do: a wrong one is ignored.
inline void fetch(const void* address) { __builtin_prefetch(address, 0, 2); }

inline long round_up(long value, long multiple) { return (value + multiple - 1) / multiple * multiple; }

// Hands out parts of a block of memory. Given none, it only measures.
struct Arena {
  char* base;
  long used = 0;
  template <class T>
  T* take(long count) {
    uintptr_t address = (uintptr_t)base + used;
    used += round_up(count * sizeof(T), 64);
    return (T*)address;
  }
};

// This thread's part of range(count). No sum is ever split, so results don't depend on the number of threads.
struct Share {
  long first, last;
  explicit Share(long count)
      : first(count * omp_get_thread_num() / omp_get_num_threads()),
        last(count * (omp_get_thread_num() + 1) / omp_get_num_threads()) {}
};

// A matrix as panels of PANEL columns. A panel is `steps` runs of PANEL units, each run standing for PACK rows.
struct Panels {
  Unit* data;
  long steps;
  Panels() = default;
  Panels(Arena& arena, long rows, long columns) : steps(round_up(rows, PACK) / PACK) {
    data = arena.take<Unit>(steps * columns);
  }
  Unit* at(long panel, long step = 0) const { return data + (panel * steps + step) * PANEL; }
};

// The left operand, in any layout: strides are in units.
struct Left {
  const Unit* data;
  long row_stride, step_stride;
};
inline Left by_rows(const Real* data, long stride) { return {(const Unit*)data, stride / PACK, 1}; }
inline Left transposed(const Unit* panel) { return {panel, 1, PANEL}; }

// Lay `count` rows into one panel. `row(i)` points at row i's PANEL values. An odd row out is paired with zeros.
template <class Row>
inline void pack_rows(Unit* to, long count, Row row) {
  for (long i = 0; i < count; i += PACK, to += PANEL)
    for (long j = 0; j < PANEL; j += LANES)
      store(to + j, units(load(row(i) + j), PACK == 2 && i + 1 < count ? load(row(i + 1) + j) : Vec{}));
}

// Lay PANEL columns into one panel. `column(j)` points at column j's `count` values.
template <class Column>
inline void pack_columns(Unit* to, long count, Column column) {
  for (long i = 0; i < count; i += LANES * PACK, to += LANES * PANEL)
    for (long j = 0; j < PANEL; j++) {
      Unit run[LANES];
      convert((Real*)run, column(j) + i, LANES * PACK);
      for (long step = 0; step < LANES; step++) to[step * PANEL + j] = run[step];
    }
}

// `ahead` is fetched into the cache meanwhile, a line for each step.
template <long ROWS>
void tile(Left a, const Unit* b, long steps, float* c, long stride, bool add, const Unit* ahead) {
  Vec sums[ROWS][4];
#pragma GCC unroll 24
  for (long i = 0; i < 4 * ROWS; i++) sums[i / 4][i % 4] = add ? load(c + i / 4 * stride + i % 4 * LANES) : Vec{};
  for (long step = 0; step < steps; step++, a.data += a.step_stride, b += PANEL, ahead += LINE) {
    fetch(ahead);
#pragma GCC unroll 24
    for (long i = 0; i < 4 * ROWS; i++) {
      Vec left = (Vec)(*(const int32_t*)(a.data + i / 4 * a.row_stride) - Ints{});
      sums[i / 4][i % 4] = multiply_add(sums[i / 4][i % 4], left, load(b + i % 4 * LANES));
    }
  }
#pragma GCC unroll 24
  for (long i = 0; i < 4 * ROWS; i++) store(c + i / 4 * stride + i % 4 * LANES, sums[i / 4][i % 4]);
}

// `rows` rows of `a` times `steps` steps of one panel. The operands of the next call can be named, to be fetched early.
inline void product(Left a, long rows, const Unit* b, long steps, float* c, long stride, bool add,
                    const Unit* next_b = nullptr, const Unit* next_a = nullptr) {
  constexpr decltype(&tile<1>) tiles[] = {tile<1>, tile<2>, tile<3>, tile<4>, tile<5>, tile<6>};
  constexpr long parts = PANEL / LINE;
  const long count = (rows + TILE_ROWS - 1) / TILE_ROWS;
  for (long i = 0, row = 0; i < count; i++) {
    const long size = (rows - row) / (count - i);
    const Unit* next = i < parts ? next_b : i < 2 * parts ? next_a : nullptr;
    tiles[size - 1]({a.data + row * a.row_stride, a.row_stride, a.step_stride}, b, steps, c + row * stride, stride, add,
                    next ? next + i % parts * steps * LINE : b);
    row += size;
  }
}

// `a` times panels first..last of `b`, into the same columns of `c`, in blocks that stay in the cache.
inline void multiply(Left a, long rows, const Panels& b, long first, long last, float* c, long stride) {
  const bool is_transposed = a.step_stride > 1;
  constexpr long depth = 256;
  for (long step = 0; step < b.steps; step += depth, a.data += depth * a.step_stride)
    for (long panel = first; panel < last; panel++) {
      const bool is_last = panel + 1 == last;
      product(a, rows, b.at(panel, step), std::min(depth, b.steps - step), c + panel * PANEL, stride, step > 0,
              is_last ? b.at(first, step + depth) : b.at(panel + 1, step),
              is_last && is_transposed ? a.data + depth * PANEL : nullptr);
    }
}
