/**
 * Turns a command into a plan, or refuses it. It runs as the service, which may read more than the command may,
 * so nothing here follows a link that a command could have made.
 */
package dev.slotrun.internal.plan;
