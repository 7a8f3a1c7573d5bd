package dev.slotrun.internal.plan;

import static dev.slotrun.base.TrustedPaths.Reason.LOOKS;
import static java.nio.file.LinkOption.NOFOLLOW_LINKS;

import dev.slotrun.RunnerException;
import dev.slotrun.RunnerException.Reason;
import dev.slotrun.base.IoErrors;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.spi.Grant.Access;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Restates a plan for a host with Landlock alone, which can only add rights. What it cannot restate is refused. */
final class WithoutMounts {
    private WithoutMounts() {}

    /**
     * @param withheld the hidden paths that the request did not ask for, such as the state folder
     * @param divisible the one write path that may become grants of its entries, so that no name can be added to it
     */
    static Map<Path, Access> restate(GrantPlan plan, List<Path> withheld, @Nullable Path divisible) {
        Map<Path, Access> grants = new TreeMap<>();
        for (Map.Entry<Path, Access> grant : plan.grants().entrySet()) {
            Path path = grant.getKey();
            boolean inWritePath = grants.entrySet().stream()
                    .anyMatch(above -> above.getValue().isWritable() && path.startsWith(above.getKey()));
            boolean hidden = grant.getValue() == Access.HIDE;
            boolean mayCarve = !inWritePath || (divisible != null && plan.isWritable(divisible));
            if (hidden && mayCarve && withheld.contains(path) && carveOut(grants, path)) {
                continue;
            }
            if (hidden || (inWritePath && !grant.getValue().isWritable())) {
                throw new RunnerException(
                        Reason.UNAVAILABLE,
                        "cannot %s %s inside a wider grant, because this host allows no mount namespaces; grant narrower paths, or see `slotrun doctor`"
                                .formatted(hidden ? "block" : "block writes to", path));
            }
            grants.put(path, grant.getValue());
        }
        return grants;
    }

    /** Replaces each grant above the path by grants of everything beside the way to it. */
    @TrustedPaths(LOOKS)
    private static boolean carveOut(Map<Path, Access> grants, Path hidden) {
        boolean carved = false;
        for (int depth = 1; depth < hidden.getNameCount(); depth++) {
            Path folder = hidden.getFileSystem().getPath("/").resolve(hidden.subpath(0, depth));
            Access wide = grants.get(folder);
            if (wide != null && wide != Access.LIST) {
                try (Stream<Path> entries = Files.list(folder)) {
                    entries.filter(entry -> Files.isDirectory(entry, NOFOLLOW_LINKS)
                                    || Files.isRegularFile(entry, NOFOLLOW_LINKS))
                            .filter(Files::isReadable)
                            .forEach(entry -> grants.putIfAbsent(entry, wide));
                } catch (NoSuchFileException notMadeYet) {
                    // Then nothing lies beside the way.
                } catch (IOException error) {
                    throw new RunnerException(Reason.INVALID, "cannot list " + IoErrors.describe(error), error);
                }
                grants.put(folder, Access.LIST);
            }
            carved |= grants.get(folder) == Access.LIST;
        }
        grants.remove(hidden);
        return carved;
    }
}
