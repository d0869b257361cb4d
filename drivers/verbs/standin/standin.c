/*
 * The stand-in libibverbs.so.1, which has no code. It has the real library's name and symbol
 * versions, and depends on the preload and then on the real library. A symbol is therefore found in
 * the preload first, and otherwise in the real library.
 */
typedef int nothing;
