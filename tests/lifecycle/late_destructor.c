/* A library whose ELF destructor runs after libmrc's, because it is loaded later and does not
 * depend on libmrc. */
#include <stddef.h>

void (*at_destruction)(void) = NULL;

__attribute__((destructor)) static void destroy(void) {
  if (at_destruction != NULL) at_destruction();
}
