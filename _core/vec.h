/* The widest vector of doubles that the compiler flags allow (GCC and Clang). */
#include <stddef.h>
#include <stdint.h>

#if defined(__AVX512F__)
#include <immintrin.h>
#define LANES 8
#define EACH(f, s) f(0, s), f(1, s), f(2, s), f(3, s), f(4, s), f(5, s), f(6, s), f(7, s)
#define widen(p) ((vec)_mm512_cvtps_pd(_mm256_loadu_ps(p)))
#define vmax(a, b) ((vec)_mm512_max_pd(a, b))
#elif defined(__AVX2__)
#include <immintrin.h>
#define LANES 4
#define EACH(f, s) f(0, s), f(1, s), f(2, s), f(3, s)
#define widen(p) ((vec)_mm256_cvtps_pd(_mm_loadu_ps(p)))
#define vmax(a, b) ((vec)_mm256_max_pd(a, b))
#else
#define LANES 2
#define EACH(f, s) f(0, s), f(1, s)
#define widen(p) ((vec){(p)[0], (p)[1]})
#define vmax(a, b) ((vec){(a)[0] > (b)[0] ? (a)[0] : (b)[0], (a)[1] > (b)[1] ? (a)[1] : (b)[1]})
#endif

#define PAD_VECTORS (8 / LANES) /* in a block of PAD doubles */

/* Aligned as a double is, so that any array of doubles can be read as vectors. */
typedef double vec __attribute__((vector_size(8 * LANES), aligned(8), may_alias));
typedef uint64_t bits __attribute__((vector_size(8 * LANES), aligned(8), may_alias));

/* Adding 1.5 * 2^52 rounds to an integer, which then sits in the low bits. */
#define ROUNDER 6755399441055744.0

#define splat(x) ((double)(x) - (vec){0})
#define lane(v, i) ((v)[i])
#define as_bits(v) ((bits)(v))
#define as_vec(b) ((vec)(b))
#define less(a, b) ((bits)((a) < (b)))

#define PICK(i, at) rows[i][at]
static inline vec gather(double *const *rows, ptrdiff_t at) { return (vec){EACH(PICK, at)}; }

#define ROOT(i, v) __builtin_sqrt((v)[i])
static inline vec vsqrt(vec v) { return (vec){EACH(ROOT, v)}; }

#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (bits){__VA_ARGS__})
#endif
#define UPPER(i, s) ((i) & (s) ? LANES + (i) - (s) : (i))
#define LOWER(i, s) ((i) & (s) ? LANES + (i) : (i) + (s))
#define MIRROR(i, s) (LANES - 1 - (i))
static inline vec reverse(vec v) { return SHUFFLE(v, v, EACH(MIRROR, 0)); }

#define SWAP_BLOCKS(t, s)                                 \
    for (int r = 0; r + s < LANES; r++)                   \
        if (!(r & s)) {                                   \
            vec a = t[r], b = t[r + s];                   \
            t[r] = SHUFFLE(a, b, EACH(UPPER, s));         \
            t[r + s] = SHUFFLE(a, b, EACH(LOWER, s));     \
        }

/* Transpose a LANES by LANES tile in place. */
static inline __attribute__((always_inline)) void transpose(vec *tile) {
    SWAP_BLOCKS(tile, 1)
#if LANES > 2
    SWAP_BLOCKS(tile, 2)
#endif
#if LANES > 4
    SWAP_BLOCKS(tile, 4)
#endif
}
