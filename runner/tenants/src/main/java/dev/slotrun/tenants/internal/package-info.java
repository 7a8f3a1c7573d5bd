/** How tenants' records are kept and sealed. */
package dev.slotrun.tenants.internal;
