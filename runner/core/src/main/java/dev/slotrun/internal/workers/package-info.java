/** The warm and cold engines: requests to the launcher's workers. */
package dev.slotrun.internal.workers;
