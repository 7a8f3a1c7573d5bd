package dev.slotrun.e2b.internal.fleet;

import dev.slotrun.e2b.internal.wire.Refusals;
import java.util.Collections;
import java.util.Map;
import java.util.TreeMap;

/**
 * What a build leaves besides files. It is stored as JSON with these names, and an empty text means none.
 *
 * @param user the default of commands and file calls
 * @param workdir the default of commands, in place of the user's home
 * @param env for later steps, {@code start} and {@code ready}, and not for a sandbox's own commands
 */
public record Setup(String user, String workdir, Map<String, String> env, String start, String ready) {
    public static final Setup NONE = new Setup("user", "", Map.of(), "", "");

    /** Sorted, because a layer's key is made from the JSON. */
    public Setup {
        env = Collections.unmodifiableMap(new TreeMap<>(env));
    }

    /** They are held in memory, and stored with each layer and each sandbox. */
    public static void requireSmall(Map<String, String> variables) {
        if (variables.entrySet().stream()
                        .mapToLong(one -> one.getKey().length() + one.getValue().length())
                        .sum()
                > 256 << 10) {
            throw Refusals.invalid("the template's variables take over 256 KiB; put long values in files");
        }
    }

    public Setup withUser(String name) {
        return new Setup(name, workdir, env, start, ready);
    }

    public Setup withWorkdir(String folder) {
        return new Setup(user, folder, env, start, ready);
    }

    public Setup withVariables(Map<String, String> more) {
        Map<String, String> all = new TreeMap<>(env);
        all.putAll(more);
        requireSmall(all);
        return new Setup(user, workdir, all, start, ready);
    }

    public Setup withCommands(String startCommand, String readyCommand) {
        return new Setup(user, workdir, env, startCommand, readyCommand);
    }
}
