/** What is true of the place where commands run: its slots, limits, protections and private folders. */
package dev.slotrun.internal.site;
