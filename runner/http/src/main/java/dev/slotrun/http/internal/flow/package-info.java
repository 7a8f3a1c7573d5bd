/** One request's bytes in and out: how fast they must move, what memory they hold, and whether the client is still there. */
package dev.slotrun.http.internal.flow;
