/** Deadlines and memory bounds for the clients of any listener. It knows no route. */
package dev.slotrun.http;
