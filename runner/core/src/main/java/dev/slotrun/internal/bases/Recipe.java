package dev.slotrun.internal.bases;

import dev.slotrun.Limits;
import dev.slotrun.spi.Warmth;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * All that goes into a base. Scripts with equal recipes share one.
 *
 * @param user empty for one that is made ahead, and given to the next user who needs it
 * @param limits libraries size themselves by these as they load
 * @param imports names of modules, a line each, in the order of their first import
 * @param varying conditions that do not hold in its steps, a line each; a module that relies on one is left out
 */
record Recipe(
        String user,
        int uid,
        String slotName,
        Path python,
        @Nullable Path packages,
        Map<String, String> variables,
        Limits limits,
        String imports,
        String varying) {

    List<String> importList() {
        return imports.lines().toList();
    }

    boolean names(String module) {
        for (int at = imports.indexOf(module); at >= 0; at = imports.indexOf(module, at + 1)) {
            int end = at + module.length();
            if ((at == 0 || imports.charAt(at - 1) == '\n')
                    && (end == imports.length() || imports.charAt(end) == '\n')) {
                return true;
            }
        }
        return false;
    }

    /** Whether its bases start as this command's own would. */
    boolean suits(Warmth warmth, int slot, Limits commandLimits) {
        return user.equals(warmth.user())
                && uid == slot
                && python.equals(warmth.python())
                && Objects.equals(packages, warmth.packages())
                && variables.equals(warmth.usualVariables())
                && limits.equals(commandLimits);
    }

    List<String> varyingList() {
        return varying.lines().toList();
    }

    int textLength() {
        return imports.length() + varying.length();
    }
}
