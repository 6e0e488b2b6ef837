/* glibc 2.17 has no such header. old_glibc.h has what the product takes from it. */
