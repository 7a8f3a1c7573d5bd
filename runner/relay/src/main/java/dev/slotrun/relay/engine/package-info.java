/**
 * What walks a plan, on every driver. The {@link dev.slotrun.relay.engine.Decider} says what is due. {@link
 * dev.slotrun.relay.engine.Steps} answers each task from the {@link dev.slotrun.relay.engine.Journal}, or has one
 * attempt made. The driver adds that answer to the {@link dev.slotrun.relay.engine.History}, and asks again.
 *
 * <p>A run that is recovered or resumed starts with an empty history, and so learns its own past from the journal.
 * Temporal's histories hold these records: fields may be added, but never renamed.
 */
package dev.slotrun.relay.engine;
