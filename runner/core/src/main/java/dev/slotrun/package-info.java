/**
 * Runs a Python step, or any shell command, confined, and returns the value that it set.
 *
 * <p>Start at {@link dev.slotrun.Runner}. This package is the public API; packages named {@code internal} are not.
 */
package dev.slotrun;
