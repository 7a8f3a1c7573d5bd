/** The round trip through a server, and agentenv's rules for what two states may differ in. */
package dev.slotrun.artifacts.internal.validate;
