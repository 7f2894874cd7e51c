// Arithmetic on one vector register. With BF16 defined, matrices are stored in bf16; sums are always fp32.
#pragma once
#include <immintrin.h>

#include <cstdint>

#ifdef __AVX512F__
constexpr long LANES = 16;
#else
constexpr long LANES = 8;
#endif

typedef float Vec __attribute__((vector_size(4 * LANES), aligned(4)));
typedef int32_t Ints __attribute__((vector_size(4 * LANES), aligned(4)));

inline Vec load(const float* from) { return *(const Vec*)from; }
inline void store(float* to, Vec value) { *(Vec*)to = value; }
inline Vec splat(float value) { return value - Vec{}; }

// A Unit is the 32 bits that one lane multiplies at once: PACK neighbours along the summed dimension.
typedef float Unit;

#ifdef BF16
typedef uint16_t Real;
constexpr long PACK = 2;
inline Ints widened(__m256i halves) { return (Ints)_mm512_cvtepu16_epi32(halves); }
inline __m256i rounded(Vec value) { return (__m256i)_mm512_cvtneps_pbh((__m512)value); }
inline Vec load(const Real* from) { return (Vec)(widened(_mm256_loadu_si256((const __m256i*)from)) << 16); }
inline void store(Real* to, Vec value) { _mm256_storeu_si256((__m256i*)to, rounded(value)); }
inline Vec units(Vec first, Vec second) { return (Vec)(widened(rounded(first)) | widened(rounded(second)) << 16); }
inline Vec multiply_add(Vec sum, Vec a, Vec b) { return (Vec)_mm512_dpbf16_ps((__m512)sum, (__m512bh)a, (__m512bh)b); }
inline Vec reciprocal(Vec x) { return (Vec)_mm512_rcp14_ps((__m512)x); }
#else
typedef float Real;
constexpr long PACK = 1;
inline Vec units(Vec first, Vec) { return first; }
inline Vec multiply_add(Vec sum, Vec a, Vec b) { return sum + a * b; }
inline Vec reciprocal(Vec x) { return 1.0f / x; }
#endif

// The argument is held within +-60, which keeps slow denormal numbers away. NaN passes through.
inline Vec exponential(Vec x) {
  x = x < -60.0f ? splat(-60) : x;
  x = x > 60.0f ? splat(60) : x;
  // Adding 1.5 * 2^23 rounds to a whole number, and leaves that number in the lowest bits.
  Vec shifted = x * 1.44269504f + 12582912.0f, whole = shifted - 12582912.0f;
#ifdef BF16
  Vec r = x - whole * 0.69314718f, tail = splat(1.0f / 24);
#else
  Vec r = x - whole * 0.693359375f + whole * 2.12194440e-4f, tail = 1.0f / 24 + r * (1.0f / 120 + r * (1.0f / 720));
#endif
  return (1.0f + r * (1.0f + r * (0.5f + r * (1.0f / 6 + r * tail)))) * (Vec)(((Ints)shifted + 127) << 23);
}

inline Vec clipped(Vec x, float limit) { return x < -limit ? splat(-limit) : x > limit ? splat(limit) : x; }
inline Vec sigmoid(Vec x) { return reciprocal(1.0f + exponential(-x)); }
inline Vec tangent(Vec x) { return 2.0f * sigmoid(2.0f * x) - 1.0f; }

inline float total(Vec x) {
  float sum = 0;
  for (long lane = 0; lane < LANES; lane++) sum += x[lane];
  return sum;
}

template <class To, class From>
inline void convert(To* to, const From* from, long count) {
  for (long i = 0; i < count; i += LANES) store(to + i, load(from + i));
}
