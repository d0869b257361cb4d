/*
 * The stand-in libibverbs.so.1, which has no code. It has the real library's name and symbol
 * versions, and depends on libmrc and then on the real library. A symbol is therefore found in
 * libmrc first, and otherwise in the real library.
 */
typedef int nothing;
