package dev.slotrun.models;

import java.util.List;

/**
 * A message that the model has finished.
 *
 * @param text without its reasoning
 * @param bytes what the chat keeps of it, reasoning and signatures included
 */
public record Reply(String text, List<Tool.Call> calls, int bytes) {}
