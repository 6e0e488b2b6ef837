/**
 * The Java client of ncservice: typed events through named channels. Start with {@link
 * ncservice.Supplier} and {@link ncservice.Consumer}.
 *
 * <p>Any thread may use any object but a builder, from a handler too. Failures are {@link
 * ncservice.NcsException}s. No argument may be null.
 */
package ncservice;
