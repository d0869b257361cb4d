/*
 * The stand-in libibverbs.so.1 has no code. It has the real one's name and symbol versions, and
 * depends on libmrc and then on the real one, so a symbol is found in those two, in that order.
 */
typedef int nothing;
