/** Sandboxes, snapshots and volumes: their records, and what the launcher is asked to do with them. */
package dev.slotrun.e2b.internal.fleet;
