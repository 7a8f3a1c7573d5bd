/** The only file system that a step sees: its grants, its temp space and Python's library. Start at {@code Guard}. */
package dev.slotrun.graalpy.internal.files;
