/** The routes that take an API key, and make, change and list what an owner has. */
package dev.slotrun.e2b.internal.control;
