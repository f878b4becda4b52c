"""Step 2: cut the trials into folds that slow drift cannot exploit."""
