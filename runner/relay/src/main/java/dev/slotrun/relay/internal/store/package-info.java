/** The runs of this machine, in SQLite. */
package dev.slotrun.relay.internal.store;
