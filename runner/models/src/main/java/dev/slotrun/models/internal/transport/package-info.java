/** Where a request goes, how its answer is read, and whether to send it again. */
package dev.slotrun.models.internal.transport;
