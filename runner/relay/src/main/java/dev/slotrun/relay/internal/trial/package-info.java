/** Mocks, and the trial of one node on what an earlier run left. */
package dev.slotrun.relay.internal.trial;
