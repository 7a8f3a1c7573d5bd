/**
 * Runs Relays across machines. A service ({@link dev.slotrun.temporal.TemporalDriver}) records a run in the
 * {@link dev.slotrun.temporal.SharedStore} and starts a workflow for it. Workers
 * ({@link dev.slotrun.temporal.Worker}) run that workflow, and each of its nodes as an activity in a local slot. Only
 * workers run nodes, and no script can reach the store's or Temporal's credentials.
 *
 * <p>Shared between Slotrun's own modules; not part of the public API.
 */
package dev.slotrun.temporal;
