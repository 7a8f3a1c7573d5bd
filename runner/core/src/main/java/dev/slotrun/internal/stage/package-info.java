/** Writes what a planned command needs, as the service, and makes its request. */
package dev.slotrun.internal.stage;
