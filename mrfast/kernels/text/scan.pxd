from mrfast.kernels.text.scanners cimport Scanner

# The scanner that `allow_simd` has chosen.
cdef const Scanner* scanner
