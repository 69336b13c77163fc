import java.util.concurrent.CompletableFuture;
import org.apache.paimon.catalog.Catalog;
import org.apache.paimon.catalog.Identifier;

/** Holds a catalog's lock on a table between two requests. */
final class Locks {
    private static CompletableFuture<Object> release;
    private static Thread holder;

    static Object lock(Catalog catalog, Identifier table) throws Exception {
        var lock = catalog.lockFactory().get().createLock(catalog.lockContext().get());
        var acquired = new CompletableFuture<Object>();
        release = new CompletableFuture<>();
        holder =
                new Thread(
                        () -> {
                            try {
                                lock.runWithLock(
                                        table.getDatabaseName(),
                                        table.getObjectName(),
                                        () -> acquired.complete(true) ? release.get() : null);
                            } catch (Exception failure) {
                                acquired.completeExceptionally(failure);
                            }
                        });
        holder.start();
        return acquired.get();
    }

    static Object unlock() throws Exception {
        release.complete(true);
        holder.join();
        return true;
    }
}
