/** Passes a request on to another program's listener, which is not trusted. */
package dev.slotrun.http.internal.proxy;
