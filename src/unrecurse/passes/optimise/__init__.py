"""The passes that only make code faster or shorter. Leaving one out changes no behaviour."""
