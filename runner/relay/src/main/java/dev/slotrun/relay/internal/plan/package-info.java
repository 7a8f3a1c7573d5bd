/** A Relay's nodes, as immutable data. */
package dev.slotrun.relay.internal.plan;
