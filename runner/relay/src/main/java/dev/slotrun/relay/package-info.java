/**
 * Relays: folders that chain scripts, branches and agents. Start at {@link dev.slotrun.relay.Relays}. A refusal is a
 * {@link dev.slotrun.relay.RelayException}.
 *
 * <p>All of this runs as the service. A Relay's Python is only ever compiled or run through the runner. Shared between
 * Slotrun's own modules; not part of the public API.
 */
package dev.slotrun.relay;
