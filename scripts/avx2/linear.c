// A linear layer in 16-bit integers, for CPUs with AVX2 and no AVX-512.
//
// Rows are scaled by their length, so no sum can pass 31 bits. Winograd's inner product,
// (x0 + w1)(x1 + w0) - x0 x1 - w0 w1, trades half the multiplications for additions, which have more ports.
#include <math.h>
#include <stdint.h>
#include <string.h>

enum { DEPTH = 512, COLS = 16, ROWS = 4, PANELS = 16 };

#define ROW(i, a, b) \
    "vpbroadcastd " #i "*4(%[x]), %%ymm12\n vpbroadcastd 16+" #i "*4(%[x]), %%ymm13\n" \
    "vpaddw %%ymm10, %%ymm12, %%ymm14\n vpaddw %%ymm8, %%ymm13, %%ymm15\n" \
    "vpaddw %%ymm11, %%ymm12, %%ymm12\n vpaddw %%ymm9, %%ymm13, %%ymm13\n" \
    "vpmaddwd %%ymm14, %%ymm15, %%ymm15\n vpmaddwd %%ymm12, %%ymm13, %%ymm13\n" \
    "vpaddd %%ymm15, %%ymm" #a ", %%ymm" #a "\n vpaddd %%ymm13, %%ymm" #b ", %%ymm" #b "\n"
#define STEP \
    "vmovdqu (%[w]), %%ymm8\n vmovdqu 32(%[w]), %%ymm9\n vmovdqu 64(%[w]), %%ymm10\n vmovdqu 96(%[w]), %%ymm11\n" \
    ROW(0, 0, 1) ROW(1, 2, 3) ROW(2, 4, 5) ROW(3, 6, 7) "add $32, %[x]\n add $128, %[w]\n"
#define EACH(F) F(0) F(1) F(2) F(3) F(4) F(5) F(6) F(7)
#define ZERO(r) "vpxor %%ymm" #r ", %%ymm" #r ", %%ymm" #r "\n"
#define SAVE(r) "vpaddd " #r "*32(%[sum]), %%ymm" #r ", %%ymm" #r "\n vmovdqu %%ymm" #r ", " #r "*32(%[sum])\n"

// In assembly, since it needs all sixteen registers. It also fetches its share of the next panel.
static inline void tile(const int16_t *x, const int16_t *w, uint32_t *sum, const char *next, long stride) {
    long left = DEPTH / 8;
    __asm__ volatile(
        EACH(ZERO) ".p2align 6\n1: prefetcht1 (%[next])\n prefetcht0 512(%[x])\n add %[stride], %[next]\n"
        STEP STEP "dec %[left]\n jnz 1b\n" EACH(SAVE)
        : [x] "+r"(x), [w] "+r"(w), [left] "+r"(left), [next] "+r"(next)
        : [sum] "r"(sum), [stride] "r"(stride)
        : "memory", "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7",
          "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");
}

// y[m][n] from x[m][k]. `packed` is room for x in tiles.
void linear(const float *x, const int16_t *w, const float *w_scale, const uint32_t *w_cross, float *y,
            int16_t *packed, long m, long n, long k) {
    long tiles = (m + ROWS - 1) / ROWS, depths = k / DEPTH;
    float x_scale[m];
    uint32_t x_cross[m];
#pragma omp parallel
    {
#pragma omp for
        for (long i = 0; i < m; i++) {
            const float *row = x + i * k;
            float squares = 1e-30f, most = 1e-30f;
            for (long j = 0; j < k; j++) squares += row[j] * row[j], most = fmaxf(most, fabsf(row[j]));
            float scale = fminf(32700 / sqrtf(squares), 16383 / most);
            int16_t q[k];
            uint32_t cross = 0;
            for (long j = 0; j < k; j++) q[j] = (int16_t)(int32_t)rintf(row[j] * scale);
            for (long j = 0; j < k; j += 4) cross += q[j] * q[j + 2] + q[j + 1] * q[j + 3];
            x_scale[i] = 1 / scale, x_cross[i] = cross;
            for (long d = 0; d < depths; d++)
                for (long j = 0; j < DEPTH; j += 2)
                    memcpy(packed + ((d * tiles + i / ROWS) * DEPTH + j) * ROWS + i % ROWS * 2, q + d * DEPTH + j, 4);
        }
        uint32_t sum[PANELS][tiles][ROWS][COLS] __attribute__((aligned(64)));
        long stride = DEPTH * COLS * 2 / tiles / (DEPTH / 8) + 1;
#pragma omp for schedule(dynamic)
        for (long c = 0; c < n / (PANELS * COLS); c++) {
            memset(sum, 0, sizeof sum);
            for (long d = 0; d < depths; d++)
                for (long p = 0; p < PANELS; p++) {
                    const int16_t *panel = w + ((c * depths + d) * PANELS + p) * DEPTH * COLS;
                    for (long t = 0; t < tiles; t++)
                        tile(packed + (d * tiles + t) * DEPTH * ROWS, panel, &sum[p][t][0][0],
                             (const char *)(panel + DEPTH * COLS) + t * stride * (DEPTH / 8), stride);
                }
            for (long i = 0; i < m; i++)
                for (long p = 0; p < PANELS; p++)
                    for (long j = 0, at = (c * PANELS + p) * COLS; j < COLS; j++) {
                        int32_t product = sum[p][i / ROWS][i % ROWS][j] - x_cross[i] - w_cross[at + j];
                        y[i * n + at + j] = product * x_scale[i] * w_scale[at + j];
                    }
        }
    }
}
