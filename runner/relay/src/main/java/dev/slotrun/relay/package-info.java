/**
 * Relays: folders that chain scripts, branches and agents.
 *
 * <p>{@link dev.slotrun.relay.Relay} is a folder that has been read and validated. {@link dev.slotrun.relay.RunDriver}
 * runs one in this process, from three parts that another driver can use on their own: {@code plan.Flow} says which
 * node is next, {@code node.NodeRunner} runs one attempt of one node, and {@code store.RunStore} remembers.
 *
 * <p>All of this runs as the service. A Relay's Python is only ever compiled or run through the runner. Shared between
 * Slotrun's own modules; not part of the public API.
 */
package dev.slotrun.relay;
