/** Reads a Relay's files into a plan, and collects all that is wrong with them. */
package dev.slotrun.relay.internal.load;
