/** Model providers. {@link dev.slotrun.models.Models} opens a {@link dev.slotrun.models.Chat}, which holds one conversation. */
package dev.slotrun.models;
