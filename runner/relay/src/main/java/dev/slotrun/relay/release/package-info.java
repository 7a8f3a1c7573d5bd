/**
 * Releases: frozen copies of a Relay under {@code Workflow/.relay_releases}, which no command can be granted for
 * writing. Shared between Slotrun's own modules; not part of the public API.
 */
package dev.slotrun.relay.release;
