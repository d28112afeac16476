/* Kernels for test programs. They do the same on a GPU and on the mock driver.
 *
 *   fill(unsigned *to, unsigned value, unsigned count)
 *   add(unsigned *sum, const unsigned *a, const unsigned *b, unsigned count)
 *   fault()                    writes to address 0
 *   nothing()
 *   narrow()                   allows 64 threads a block
 *   packed(struct { unsigned count; unsigned *data; })    does nothing
 *   unsigned char table[64]    a global
 */
#ifndef KERNELS_H
#define KERNELS_H

#define PTX_FOR_EACH_INDEX_BELOW_COUNT                                         \
    "  .reg .b32 %r<8>; .reg .b64 %a<4>; .reg .pred %p;\n"                     \
    "  mov.u32 %r0, %ctaid.x; mov.u32 %r1, %ntid.x; mov.u32 %r2, %tid.x;\n"    \
    "  mad.lo.u32 %r0, %r0, %r1, %r2; ld.param.u32 %r1, [count];\n"            \
    "  setp.ge.u32 %p, %r0, %r1; @%p ret; mul.wide.u32 %a0, %r0, 4;\n"

static const char KERNELS[] =
    ".version 7.0\n.target sm_75\n.address_size 64\n"
    ".visible .global .align 4 .b8 table[64];\n"
    ".visible .entry fill(.param .u64 to, .param .u32 value, .param .u32 count) {\n" PTX_FOR_EACH_INDEX_BELOW_COUNT
    "  ld.param.u64 %a1, [to]; add.u64 %a1, %a1, %a0; ld.param.u32 %r3, [value]; st.u32 [%a1], %r3; ret;\n"
    "}\n"
    ".visible .entry add(.param .u64 sum, .param .u64 a, .param .u64 b, .param .u32 count) {\n" PTX_FOR_EACH_INDEX_BELOW_COUNT
    "  ld.param.u64 %a1, [a]; add.u64 %a1, %a1, %a0; ld.u32 %r3, [%a1];\n"
    "  ld.param.u64 %a1, [b]; add.u64 %a1, %a1, %a0; ld.u32 %r4, [%a1];\n"
    "  ld.param.u64 %a1, [sum]; add.u64 %a1, %a1, %a0; add.u32 %r3, %r3, %r4; st.u32 [%a1], %r3; ret;\n"
    "}\n"
    ".visible .entry fault() { .reg .b64 %a; mov.u64 %a, 0; st.volatile.global.u64 [%a], %a; ret; }\n"
    ".visible .entry nothing() { ret; }\n"
    ".visible .entry narrow() .maxntid 64 { ret; }\n"
    ".visible .entry packed(.param .align 8 .b8 fields[16]) { ret; }\n";

#endif
