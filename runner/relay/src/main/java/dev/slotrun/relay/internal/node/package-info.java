/** Runs one attempt of one node, for any driver: scripts, branches and agents, with their files and masked logs. */
package dev.slotrun.relay.internal.node;
