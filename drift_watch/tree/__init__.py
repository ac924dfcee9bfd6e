"""The five typed decisions: what each is asked, who answers, and the action that follows."""
