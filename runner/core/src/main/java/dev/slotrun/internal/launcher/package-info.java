/**
 * The service's side of the launcher, whose own code is the Python package {@code slotrun_launcher}. This side runs as
 * the service and chooses; the launcher enforces.
 */
package dev.slotrun.internal.launcher;
