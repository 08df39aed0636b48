# What nvcc leaves in a host file: a whole-program module, the output of a
# device link and a relocatable module, each with its wrapper.
	.section .nv_fatbin, FLAGS
	.balign 8
whole:	.incbin "cuda12.9-ptx75.fatbin"
	.balign 8
linked:	.incbin "cuda12.9-sass80.fatbin"

	.section __nv_relfatbin, FLAGS
	.balign 8
input:	.incbin "cuda12.9-sass90-rdc.fatbin"

	.section .nvFatBinSegment, FLAGS
	.balign 8
	.long 0x466243b1, 1
	.quad whole, 0
	.long 0x466243b1, 2
	.quad linked, 0
	.long 0x466243b1, 1
	.quad input, 0

	.data
	.globl launch
launch:	.quad __cudaRegisterFatBinary
