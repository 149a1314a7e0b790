/** Short programs to copy. Each runs unchanged on a GPU and on the CPU. */
@NullMarked
package dev.ferrule.examples;

import org.jspecify.annotations.NullMarked;
