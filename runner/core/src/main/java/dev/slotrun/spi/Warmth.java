package dev.slotrun.spi;

import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * What finds a command its base.
 *
 * @param scripts the beginning of each script that it runs, or its command line
 * @param packages its virtualenv, if it declares packages
 * @param usualVariables those that every command of this user and these packages gets, unless a request says otherwise
 * @param isSelfContained whether its script is all of its own code, so that the text shows what it imports
 */
public record Warmth(
        String user,
        List<String> scripts,
        Path python,
        @Nullable Path packages,
        Map<String, String> usualVariables,
        boolean isSelfContained) {}
